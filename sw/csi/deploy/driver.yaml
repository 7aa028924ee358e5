apiVersion: v1
kind: Namespace
metadata:
  name: nvbridge-csi
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: nvbridge-csi
data:
  # Clusters that share a bridge need different names. It must never change.
  CLUSTER: main
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: csi.nvmeof-bridge
spec:
  attachRequired: true
  storageCapacity: true
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent]
