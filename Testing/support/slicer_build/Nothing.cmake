# In place of the Slicer scripts that an extension includes.
