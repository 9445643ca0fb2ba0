"""The APIs that sites already call: Perspective, and the moderations of OpenAI."""
