# Joins the sources of the HTML page into what src/export/html_page.S embeds. Run with -P, and with
# SOURCE set to their folder and OUTPUT to a file.

# One script cannot import, so the modules lose their imports and share one scope.
file(GLOB modules ${SOURCE}/*.js)
list(REMOVE_ITEM modules ${SOURCE}/main.js)
foreach(module ${modules} ${SOURCE}/main.js)
    file(READ ${module} text)
    string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
    string(APPEND script "${text}")
endforeach()
file(READ ${SOURCE}/page.css style)
file(READ ${SOURCE}/body.html body)

function(base64_of_sha256 text out)
    set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
    string(SHA256 hex "${text}")
    foreach(index RANGE 42) # 256 bits make 43 digits.
        math(EXPR offset "${index} * 6 / 4")
        string(SUBSTRING "${hex}00" ${offset} 2 byte)
        math(EXPR value "(0x${byte} >> (2 - ${index} * 6 % 4)) & 63")
        string(SUBSTRING ${digits} ${value} 1 digit)
        string(APPEND result ${digit})
    endforeach()
    set(${out} "${result}=" PARENT_SCOPE)
endfunction()

# The policy lets the browser run this script and this style, and load nothing at all.
base64_of_sha256("${script}" script_hash)
base64_of_sha256("${style}" style_hash)
file(WRITE ${OUTPUT} "<!doctype html>
<html lang=\"en\">
<meta charset=\"utf-8\">
<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; \
script-src 'sha256-${script_hash}'; style-src 'sha256-${style_hash}'; base-uri 'none'; \
form-action 'none'; require-trusted-types-for 'script'\">
<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">
<title>Cairn</title>
<link rel=\"icon\" href=\"data:,\">
<style>${style}</style>
<body>
${body}<script type=\"module\">${script}</script>
")
