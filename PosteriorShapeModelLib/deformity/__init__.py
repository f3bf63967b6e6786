"""Whether a long bone is bent, twisted or short, and the cut that corrects it."""
