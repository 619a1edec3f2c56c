"""Internal: what each command does, step by step.

    config, flags or Python → Spec → Study → tasks → predictions → run folder → report
                               ↑                                       │
                               └────── fit, merge, verify, diff ───────┘

study.py has `rlr run` and `rlr merge`, refit.py has `rlr fit`, and model.py has `rlr predict`.
diff.py compares two folders, and verifying/ compares one with a new run of its spec.
"""
