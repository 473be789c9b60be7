"""From a file to checked `ChoiceData` arrays; expressions; simulation."""
