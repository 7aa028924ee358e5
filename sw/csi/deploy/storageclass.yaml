apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: nvmeof-bridge
provisioner: csi.nvmeof-bridge
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
parameters:
  transport: tcp
  csi.storage.k8s.io/fstype: ext4
  csi.storage.k8s.io/controller-publish-secret-name: dhchap
  csi.storage.k8s.io/controller-publish-secret-namespace: nvbridge-csi
  csi.storage.k8s.io/node-stage-secret-name: dhchap
  csi.storage.k8s.io/node-stage-secret-namespace: nvbridge-csi
