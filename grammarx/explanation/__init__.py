"""What a constraint did to a model at each step: recorded, and shown as text or as a page."""
