"""From a checked scenario to the points of a study, each named by its content."""
