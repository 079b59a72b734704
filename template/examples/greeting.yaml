apiVersion: shop.example.com/v1
kind: Greeting
metadata:
  name: world
spec:
  to: world
