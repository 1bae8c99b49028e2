# Publishes the committed record as it is. First choose "GitHub Actions" as the source in the
# repository's Settings > Pages.
name: Pages
on:
  push:
    branches: [main]
    paths: ["reports/recorded/**"]
  workflow_dispatch:
permissions:
  contents: read
  pages: write
  id-token: write
concurrency: pages
jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/configure-pages@v5
      - uses: actions/upload-pages-artifact@v3
        with:
          path: reports/recorded
      - id: deploy
        uses: actions/deploy-pages@v4
