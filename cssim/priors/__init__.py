"""What is learned from training signals alone, and so serves every sensing matrix."""
