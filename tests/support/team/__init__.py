"""Three people who share a backlog through real git, and a judge of every merge they make."""
