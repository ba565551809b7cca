"""From a model's regions to the folders of tasks."""
