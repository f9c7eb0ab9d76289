"""Clusters subjects that are described in several views."""
