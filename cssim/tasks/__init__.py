"""What a study does with the measurements, one task a file."""
