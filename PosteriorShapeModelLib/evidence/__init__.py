"""What can be known of a patient. Each kind is one file: how it is checked, matched, linearised, judged and stored."""
