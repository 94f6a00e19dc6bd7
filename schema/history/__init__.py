"""Events along a track: what each is, when it is news, and when it is stale. No SQL, no process.

The store loads, calls these functions, and saves. A regrade reads as: `staleness` says which steps
to judge, `steps` finds their events, `identity` says which earlier event each one continues,
`inheritance` what it takes over, and `reverts` links them. Then `confirmation` says what to compile
afresh, and `news` what to mail.
"""
