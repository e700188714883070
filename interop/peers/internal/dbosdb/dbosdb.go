// Package dbosdb sets up DBOS Transact with every commit flushed, with the
// fastest settings found for that, and with no connection but to its database.
package dbosdb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// Instance is a migrated DBOS context with its database. Register workflows on
// Context, then pass it to [dbos.Launch].
type Instance struct {
	Context dbos.Context
	closeDB func() error
}

// Close shuts DBOS down and closes its database.
func (i *Instance) Close() error {
	return errors.Join(dbos.Shutdown(i.Context, 10*time.Second), i.closeDB())
}

// environmentVariables is every variable that DBOS v1.9.0 reads. They can turn Conductor
// on, and they override the configuration.
var environmentVariables = []string{
	"DBOS__CLOUD", "DBOS__CONDUCTOR_APP_NAME", "DBOS__CONDUCTOR_KEY", "DBOS__CONDUCTOR_URL",
	"DBOS_DOMAIN", "DBOS__APPID", "DBOS__APPVERSION", "DBOS__VMID",
}

// newInstance completes config, which names the database, and calls closeDB if it fails.
//
// DBOS v1.9.0 has no admin server and no telemetry. It opens network connections for
// Conductor and to check the licence of an enterprise feature; config holds no
// key and enables no such feature.
func newInstance(ctx context.Context, config dbos.Config, closeDB func() error) (*Instance, error) {
	for _, name := range environmentVariables {
		if err := os.Unsetenv(name); err != nil {
			return nil, errors.Join(err, closeDB())
		}
	}
	config.AppName = "agentconform"
	config.ApplicationVersion = "1" // the default hashes the executable
	config.Logger = slog.New(slog.DiscardHandler)
	dbosCtx, err := dbos.NewContext(ctx, config)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open DBOS: %w", err), closeDB())
	}
	return &Instance{Context: dbosCtx, closeDB: closeDB}, nil
}
