apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: nvbridge-csi
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nvbridge-csi-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nvbridge-csi-controller}
    spec:
      serviceAccountName: controller
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      containers:
        - name: driver
          image: nvbridge-csi
          args: [controller, "--endpoint=unix:///csi/csi.sock", --cluster=$(CLUSTER)]
          envFrom:
            - configMapRef: {name: settings}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: bridges, mountPath: /etc/nvbridge-csi, readOnly: true}
        - name: provisioner
          image: csi-provisioner
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --timeout=60s
            - --default-fstype=ext4
            - --strict-topology
            - --enable-capacity
            - --capacity-ownerref-level=2
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: attacher
          image: csi-attacher
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=60s]
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: resizer
          image: csi-resizer
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --timeout=60s
            - --handle-volume-inuse-error=false
          volumeMounts:
            - {name: socket, mountPath: /csi}
      volumes:
        - name: socket
          emptyDir: {}
        - name: bridges
          secret: {secretName: bridges, defaultMode: 0440}
