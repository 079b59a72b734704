/** The user of distroless images, and a number so that `runAsNonRoot` can be checked. */
const IMAGE_USER = 65532;

/** Nothing is installed or run, so any builder can make it for any architecture. */
export const DOCKERFILE: string = `# Written by "watchbill build".
ARG BASE=node:24-alpine
FROM \${BASE}
COPY app /app
USER ${IMAGE_USER}:${IMAGE_USER}
ENV NODE_ENV=production PORT=8080 WATCHBILL_ADDRESS=0.0.0.0
EXPOSE 8080
ENTRYPOINT ["node", "/app/main.mjs"]
CMD ["serve"]
`;
