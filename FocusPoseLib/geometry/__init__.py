"""Views, poses, lines and the pose solvers."""
