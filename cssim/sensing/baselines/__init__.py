"""Learned designs that NuMax is compared with."""
