# UNTRIED: this file follows the Kubernetes documentation, and has not been run on a cluster.
#
# It needs Kubernetes 1.33, and a claim named moeval that many nodes can write to (ReadWriteMany), which holds the
# Linux binary as moeval, and the data. For N shards, change completions, parallelism and SHARDS together.
#
#     kubectl apply -f kubernetes.yaml -l step=shards
#     kubectl wait --for=condition=complete job/moeval-shards --timeout=-1s
#     kubectl apply -f kubernetes.yaml -l step=merge
apiVersion: batch/v1
kind: Job
metadata:
  name: moeval-shards
  labels: { step: shards }
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 5 # a pod that is started again resumes its shard
  podReplacementPolicy: Failed # two pods cannot share a folder
  podFailurePolicy:
    rules:
      - action: Ignore # a pre-emption, an eviction or a drained node uses up no retry
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      - action: FailJob # wrong usage, which no retry mends
        onExitCodes: { operator: In, values: [2] }
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: moeval
          image: alpine:3.22 # for a shell and the certificates of huggingface.co
          workingDir: /shared
          env:
            - { name: SHARDS, value: "3" }
            - { name: HF_HOME, value: /shared/huggingface }
          command:
            - sh
            - -c
            - |
              out=run/shard-$JOB_COMPLETION_INDEX
              [ -f "$out/result.json" ] && [ ! -d "$out/moeval-progress" ] && exit
              exec ./moeval kld --ref ibm-granite/granite-3.1-1b-a400m-instruct --coder quant:Q4_0 \
                --data wiki.test.raw --shard "$JOB_COMPLETION_INDEX/$SHARDS" --out "$out"
          resources:
            limits: { cpu: "8", memory: 16Gi }
          volumeMounts:
            - { name: shared, mountPath: /shared }
      volumes:
        - name: shared
          persistentVolumeClaim: { claimName: moeval }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: moeval-merge
  labels: { step: merge }
spec:
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      - action: FailJob # wrong usage, or a --fail-if that holds
        onExitCodes: { operator: In, values: [2, 3] }
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: moeval
          image: alpine:3.22
          workingDir: /shared
          command: [sh, -c, "exec ./moeval merge run/shard-* --out run/merged"]
          volumeMounts:
            - { name: shared, mountPath: /shared }
      volumes:
        - name: shared
          persistentVolumeClaim: { claimName: moeval }
