"""Dynamo's graphs: cutting them into regions, and finding a region again."""
