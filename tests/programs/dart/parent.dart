// Runs another program with the VM's own options, as test runners do.
import 'dart:io';

void main(List<String> arguments) {
  final options = Platform.executableArguments;
  final child = Process.runSync(Platform.resolvedExecutable, [
    ...options,
    ...arguments,
  ]);
  stdout.write(child.stdout);
  exitCode = child.exitCode;
}
