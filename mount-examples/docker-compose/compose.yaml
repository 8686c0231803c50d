services:
  agent:
    image: busybox
    user: "1000:1000"
    network_mode: none
    working_dir: /workspace
    command: sh -c 'echo hello >hello.txt && ln -sf /workspace/hello.txt link && ls -A'
    volumes:
      - workspace:/workspace:nocopy

volumes:
  workspace:
    driver: rootbound
    driver_opts:
      root: ${PROJECT:?set PROJECT to the absolute path of the project}
      alias: /workspace
      preset: agent
      hide: "*.sqlite,/private"
