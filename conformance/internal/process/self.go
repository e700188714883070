package process

import (
	"os"
	"os/exec"
	"slices"
)

const roleVariable = "AGENTCONFORM_CHILD"

// These are read before the program can change them.
var (
	role              = takeRole()
	startDirectory, _ = os.Getwd() // if it fails, a child starts in the current directory
	input, output     = openPipes()
)

// takeRole clears the variable, so that this process's own children have no role.
func takeRole() string {
	defer func() { _ = os.Unsetenv(roleVariable) }()
	return os.Getenv(roleVariable)
}

func openPipes() (in, out *os.File) {
	if role == "" {
		return nil, nil
	}
	in, out = os.NewFile(3, "from the suite"), os.NewFile(4, "to the suite")
	setCloseOnExec(in)
	setCloseOnExec(out)
	return in, out
}

// Role returns the role that [StartSelf] started this process in, or "".
func Role() string { return role }

// Pipes returns the ends of the pipes that connect this child to its parent.
func Pipes() (in, out *os.File) { return input, output }

// StartSelf starts this program again in a role. The child communicates on descriptors 3 and 4,
// since a test prints on its standard output.
func StartSelf(role string, args, env []string) (*Process, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Args[0], cmd.Dir = os.Args[0], startDirectory
	cmd.Env = slices.Concat(os.Environ(), env, []string{roleVariable + "=" + role})
	return start(cmd, attachExtraFiles)
}
