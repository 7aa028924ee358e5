# For bridges with TLS, and nodes that run tlshd. Add it to kustomization.yaml, and make its secret:
#   kubectl -n nvbridge-csi create secret generic tls --from-literal=psk="$(nvme gen-tls-key --hmac 1)"
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: nvmeof-bridge-tls
provisioner: csi.nvmeof-bridge
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
parameters:
  transport: tcp
  csi.storage.k8s.io/fstype: ext4
  csi.storage.k8s.io/controller-publish-secret-name: tls
  csi.storage.k8s.io/controller-publish-secret-namespace: nvbridge-csi
  csi.storage.k8s.io/node-stage-secret-name: tls
  csi.storage.k8s.io/node-stage-secret-namespace: nvbridge-csi
