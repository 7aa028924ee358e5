# Put your registries in place of registry.example, and the cluster's name in driver.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - driver.yaml
  - rbac.yaml
  - controller.yaml
  - node.yaml
  - storageclass.yaml
images:
  - {name: nvbridge-csi, newName: registry.example/nvbridge-csi, newTag: 0.1.0}
  - {name: csi-provisioner, newName: registry.example/sig-storage/csi-provisioner, newTag: v5.3.0}
  - {name: csi-attacher, newName: registry.example/sig-storage/csi-attacher, newTag: v4.9.0}
  - {name: csi-resizer, newName: registry.example/sig-storage/csi-resizer, newTag: v1.14.0}
  - name: csi-node-driver-registrar
    newName: registry.example/sig-storage/csi-node-driver-registrar
    newTag: v2.14.0
