apiVersion: v1
kind: Service
metadata:
  name: callmem
spec:
  ports:
    - {name: http, port: 7070, targetPort: http, appProtocol: http}
