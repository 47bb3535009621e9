"""The goal loop: a planner answers with tasks until the goal is really done."""
