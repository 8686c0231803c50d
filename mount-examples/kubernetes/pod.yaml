apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  automountServiceAccountToken: false
  # The daemon must see its callers, to tell git from other programs.
  shareProcessNamespace: true
  initContainers:
    # A killed daemon leaves a dead mount, and the kubelet cannot delete a pod that has one. This starts first, so it
    # is stopped last, and then clears that away.
    - name: unmounter
      image: registry.example/rootbound:0.1.0
      restartPolicy: Always
      command: [sh, -c, "trap 'umount --lazy --quiet /mnt/workspace; exit 0' TERM; sleep infinity & wait"]
      securityContext:
        privileged: true
      volumeMounts:
        - { name: shared, mountPath: /mnt, mountPropagation: Bidirectional }
    - name: rootbound
      image: registry.example/rootbound:0.1.0
      restartPolicy: Always
      command: [rootbound, mount, --foreground, --allow-other, --as-user, "1000:1000", --preset, agent,
                /srv/project, /mnt/workspace]
      securityContext:
        privileged: true
      startupProbe:
        exec:
          command: [mountpoint, -q, /mnt/workspace]
        periodSeconds: 1
        failureThreshold: 30
      volumeMounts:
        - { name: project, mountPath: /srv/project }
        - { name: shared, mountPath: /mnt, mountPropagation: Bidirectional }
  containers:
    - name: agent
      image: busybox
      workingDir: /mnt/workspace
      command: [sh, -c, "echo hello >hello.txt && ls -A"]
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: shared, mountPath: /mnt, mountPropagation: HostToContainer }
  restartPolicy: Never
  volumes:
    - name: project
      persistentVolumeClaim: { claimName: project }
    - name: shared
      emptyDir: {}
