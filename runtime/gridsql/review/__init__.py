"""What people need around a policy: a first draft, its problems, who has which access, and what changed."""
