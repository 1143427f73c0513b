"""Runs for about 50 ms."""

from spinning import spin


def briefly():
    spin(0.04)


briefly()
