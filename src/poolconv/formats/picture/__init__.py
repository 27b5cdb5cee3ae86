"""What the picture formats share."""
