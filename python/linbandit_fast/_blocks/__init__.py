"""What policies are built from: a posterior, a set of arms, designs and least squares."""
