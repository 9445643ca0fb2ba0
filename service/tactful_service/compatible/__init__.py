"""Serve two APIs that sites already call: Perspective and OpenAI's moderations."""
