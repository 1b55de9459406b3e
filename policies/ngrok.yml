# The traffic policy that Longarm sends to ngrok. Longarm checks every request again itself.
on_http_request:
  - name: The URL with the key is for ChatGPT's addresses only
    expressions:
      - req.url.path.startsWith('/mcp/')
      - "!('com.openai.chatgpt' in conn.client_ip.categories)"
    actions:
      - type: deny
        config:
          status_code: 403
  - name: Besides that, only the bearer-protected endpoint, the OAuth routes and the owner's page are public
    expressions:
      - req.url.path != '/mcp'
      - "!req.url.path.startsWith('/mcp/')"
      - "!req.url.path.startsWith('/.well-known/')"
      - "!req.url.path.startsWith('/oauth/')"
      - req.url.path != '/owner'
      - "!req.url.path.startsWith('/owner/')"
    actions:
      - type: deny
        config:
          status_code: 404
