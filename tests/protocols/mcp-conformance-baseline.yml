# What Sandgate fails in @modelcontextprotocol/conformance, as SCENARIO or SCENARIO:CHECK. No revision requires any of it.

server:
  # For a client without the tasks extension, the gateway follows the upstream's task itself and gives the result.
  - tasks-required-task-error
  # A task waits on one question, so requests that come together have to be answered in one update.
  - tasks-mrtr-input:tasks-mrtr-partial-fulfillment

client:
  # Optional ways to authenticate, which Sandgate does not offer.
  - auth/client-credentials-jwt
  - auth/dpop
  - auth/dpop-nonce
  - auth/enterprise-managed-authorization
  - auth/wif-jwt-bearer
