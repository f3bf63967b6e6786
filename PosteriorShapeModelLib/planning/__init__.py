"""The healthy shape of a diseased region."""
