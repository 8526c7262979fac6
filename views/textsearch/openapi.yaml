# Merged into /openapi.json. It uses anchors of topology/app/openapi.yaml and internal/server/openapi.yaml.

paths:
  /search:
    get: {<<: *read, operationId: search, summary: Posts by their text and tags, parameters: [{name: q, in: query, required: true, schema: *string}, *user, *cursor, *limit], responses: *page}
