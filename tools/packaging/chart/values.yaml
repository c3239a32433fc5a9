# docs/operate/containers.md in Pawl's source explains how to found and operate the cell.

image:
  repository: pawl  # Build it from tools/packaging/container, and push it to your own registry.
  tag: ""           # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []   # Names of Secrets.

# Five survive the loss of two. To change it later, use `pawl cell add` or `cell remove` as well.
replicas: 5

# The principal that administers the cell at first: the common name in its certificate.
admin: operator

# The cell's id, in quotes. Set it once the cell is founded: the pods then found and join no other.
cell: ""

tls:
  # A Secret with ca.crt, tls.crt and tls.key. The certificate must name every pod's host, and allow
  # both server and client use. RELEASE-tls by default.
  secretName: ""
  # Set this to have cert-manager make that Secret, as in {name: company, kind: ClusterIssuer}.
  issuerRef: {}
  # Optional: a Secret with the same three keys, for the administrator. With it,
  # `kubectl exec POD -- pawl status` works.
  adminSecretName: ""

# Further keys of pawld.conf, such as {suspect_after: 800ms}.
settings: {}

storage:
  size: 8Gi
  className: ""  # The cluster's default. Every write waits for a sync, so choose fast disks.

# A replica sizes itself to its memory limit.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# No two pods share a value of this node label. Empty lets them, as a cluster of one node needs.
spreadOver: kubernetes.io/hostname

clusterDomain: cluster.local
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
