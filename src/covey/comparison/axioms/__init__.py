"""Kleinberg's theorem, as a search for counterexamples. Kleinberg (2002).

No clustering function satisfies all three axioms:

- *scale invariance*: multiplying every distance by one number never changes the partition;
- *richness*: every partition is the output for some distances;
- *consistency*: shrinking distances within clusters and stretching those between them changes nothing.

`search` finds counterexamples, `input_spaces` generates and perturbs inputs, and `stopping_rules` has three
variants of single linkage that each satisfy two axioms. A noise point counts as a singleton cluster.
"""
