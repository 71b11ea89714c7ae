"""What any part of the package may use: errors, files, seeds, progress, batching, YAML and text cleaning."""
