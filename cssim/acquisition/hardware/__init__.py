"""What a device can show: one kind of hardware a class."""
