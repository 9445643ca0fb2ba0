"""What any of Tactful's processes needs from its machine."""
