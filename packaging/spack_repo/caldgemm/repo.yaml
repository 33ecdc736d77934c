repo:
  namespace: caldgemm
  api: v2.0
