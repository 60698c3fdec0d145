"""The 15 corruptions of ModelNet40-C (Sun et al., 2022), and pairs of them."""
