version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # As Google's API guidelines ask, a Get method returns the resource itself.
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
