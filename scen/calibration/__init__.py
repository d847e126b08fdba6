"""What validation chooses for any trained method: a prior, feasible pairs, a bias and a temperature."""
