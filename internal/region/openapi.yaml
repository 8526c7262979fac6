# Merged into /openapi.json. It uses anchors of topology/app/openapi.yaml and internal/server/openapi.yaml.

paths:
  /admin/region:
    get:
      <<: *operate
      operationId: getRegion
      summary: How this region stands towards the other
      description: This route and those below it are there only with --region.
      responses:
        <<: *keyed
        "200": &region
          description: down says why the mirrored topics are not being read. stale is set until the rebuild for an overturned event has finished.
          content:
            application/json:
              schema: {type: object, required: [region, peer, relays, stale], properties: {region: *string, peer: *string, down: *string, relays: *groups, stale: *boolean}}
  /admin/region/sync:
    post: {<<: *operate, operationId: syncRegion, summary: Wait until all that has been mirrored shows on this instance, responses: {<<: *keyed, "200": *region}}
  /admin/region/failover:
    post:
      <<: *hook
      operationId: failOver
      summary: Make this region the home of some webhooks, or of all
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {all: *boolean, webhookIds: {type: array, items: *string}}}}}}
      responses:
        <<: [*refusable, *found]
        "200":
          description: The webhooks that moved. Post this to the old home to fail back.
          content: {application/json: {schema: {type: object, required: [webhookIds], properties: {webhookIds: {type: array, items: *string}}}}}
