"""What **Reload and Test** checks, in whichever Slicer runs it. It needs no download."""
