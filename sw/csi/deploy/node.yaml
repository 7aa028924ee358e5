apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node
  namespace: nvbridge-csi
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nvbridge-csi-node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nvbridge-csi-node}
    spec:
      # Connections belong to the network namespace that made them, and must outlast this pod.
      hostNetwork: true
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: driver
          image: nvbridge-csi
          args:
            - node
            - --endpoint=unix:///csi/csi.sock
            - --cluster=$(CLUSTER)
            - --node=$(NODE)
            - --state-dir=/csi
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: plugin, mountPath: /csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: dev, mountPath: /dev}
            - {name: sys, mountPath: /sys}
        - name: registrar
          image: csi-node-driver-registrar
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/csi.nvmeof-bridge/csi.sock
          volumeMounts:
            - {name: plugin, mountPath: /csi}
            - {name: registration, mountPath: /registration}
      volumes:
        - name: plugin
          hostPath: {path: /var/lib/kubelet/plugins/csi.nvmeof-bridge, type: DirectoryOrCreate}
        - name: registration
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}
        - name: kubelet
          hostPath: {path: /var/lib/kubelet, type: Directory}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: sys
          hostPath: {path: /sys, type: Directory}
