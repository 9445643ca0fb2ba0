"""`tactful bench real`: how well a model with no labels ranks real comments, beside its peers."""
