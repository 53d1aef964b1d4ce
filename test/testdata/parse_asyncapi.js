// Fails if @asyncapi/parser finds an error or a warning in the document on standard input.
const { Parser, DiagnosticSeverity } = require("@asyncapi/parser");

new Parser().parse(require("fs").readFileSync(0, "utf8")).then(({ document, diagnostics }) => {
  const faults = diagnostics.filter((d) => d.severity <= DiagnosticSeverity.Warning);
  for (const fault of faults) console.error(`${fault.path.join(".")}: ${fault.message} (${fault.code})`);
  process.exit(document && faults.length === 0 ? 0 : 1);
});
