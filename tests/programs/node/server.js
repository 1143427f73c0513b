// Serves on a loopback port, which it prints, until its input ends.
"use strict";
const http = require("node:http");

class Catalog {
    render() {
        return Array.from({ length: 30000 }, (_, i) => `<li>${i}</li>`).join("");
    }
}

function handleRequest(request, response) {
    response.end(String(new Catalog().render().length));
}

const server = http.createServer(handleRequest);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
