package shipping

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/testenv"
)

const releaseVersion = "v0.1.0"

// publishModule commits the working tree to a new repository, and stores its archive in a new module proxy directory.
func publishModule(t *testing.T) (repository, proxy string) {
	repository, proxy = t.TempDir(), t.TempDir()
	runGit := func(arguments ...string) {
		testenv.Output(t, testenv.Command(t, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}, append([]string{
			testenv.Program(t, "git"), "-C", testenv.Root(), "--git-dir", repository, "-c", "user.name=test", "-c",
			"user.email=test@localhost",
		}, arguments...)...))
	}
	runGit("init", "--bare")
	runGit("--work-tree", ".", "add", "--all")
	runGit("--work-tree", ".", "commit", "--message", releaseVersion)
	runGit("tag", releaseVersion)

	versions := filepath.Join(proxy, source.APIPath, "@v")
	mod, err := os.ReadFile(filepath.Join(testenv.Root(), "go.mod"))
	err = errors.Join(err, os.MkdirAll(versions, 0o700))
	for name, text := range map[string]string{
		"list": releaseVersion + "\n", releaseVersion + ".info": `{"Version": "` + releaseVersion + `"}`,
		releaseVersion + ".mod": string(mod),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(versions, name), []byte(text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	runGit("archive", "--prefix", source.APIPath+"@"+releaseVersion+"/", "--output",
		filepath.Join(versions, releaseVersion+".zip"), releaseVersion)
	return repository, proxy
}

func TestPublishedModuleBuildsAndRuns(t *testing.T) {
	const expected = "total heat 40000\n"
	repository, proxy := publishModule(t)
	// Dependencies come from the local module cache first.
	goEnvironment := strings.Fields(testenv.Output(t, testenv.Command(t, nil, "go", "env", "GOMODCACHE", "GOPROXY")))
	dependencyProxies := "file://" + filepath.Join(goEnvironment[0], "cache/download") + "," + goEnvironment[1]

	// createUserModule creates a module with the heat example and an empty module cache. It returns the directory and a
	// function that runs the go command in it.
	createUserModule := func(variables ...string) (directory string, runGo func(line string)) {
		directory = t.TempDir()
		variables = append(variables, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GONOSUMDB=*",
			"GOWORK=off", "GOBIN="+directory)
		runGo = func(line string) {
			testenv.Output(t, testenv.Command(t, variables,
				append([]string{"go", "-C", directory}, strings.Fields(line)...)...))
		}
		if err := os.CopyFS(directory, os.DirFS(testenv.GetExamplePath("heat"))); err != nil {
			t.Fatal(err)
		}
		runGo("mod init example.org/heat")
		runGo("get " + source.APIPath + "@" + releaseVersion)
		return directory, runGo
	}
	newColdCacheVariables := func() []string { return []string{"SKEIN_CACHE_DIR=" + t.TempDir()} }

	directory, runGo := createUserModule("GOPROXY="+dependencyProxies, "GONOPROXY="+source.APIPath,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+source.APIPath)
	runGo("build")
	testenv.ExpectOutput(t, testenv.OpenMPI.Launch(t, 2, newColdCacheVariables(), filepath.Join(directory, "heat")), expected)

	directory, runGo = createUserModule("GOPROXY=file://"+proxy+","+dependencyProxies, "GONOPROXY=none")
	runGo("build -o plain")
	runGo("mod vendor")
	runGo("build -mod=vendor -o vendored")
	runGo("install " + source.APIPath + "/cmd/skein@" + releaseVersion)
	for _, job := range []*exec.Cmd{
		testenv.MPICH.Launch(t, 2, nil, filepath.Join(directory, "plain")),
		testenv.MPICH.Launch(t, 2, newColdCacheVariables(), filepath.Join(directory, "vendored")),
	} {
		testenv.ExpectOutput(t, job, expected)
	}
	output := testenv.Output(t, testenv.Command(t, []string{"GOFLAGS=-mod=vendor -trimpath"}, "env", "-C", directory,
		"./skein", "explain", "."))
	if !strings.Contains(output, "reads Prev(") {
		t.Errorf("the installed tool printed %s", output)
	}
}
