<?php
/**
 * Plugin Name: Tactful
 * Description: Has your own Tactful service check each comment, and teaches it what you approve and remove.
 * Version: 1.1.0
 * Requires at least: 6.1
 * Requires PHP: 8.0
 * License: Apache-2.0
 * Update URI: false
 */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

// The plugin keeps these in each comment's meta data.
const DECISION  = '_tactful_decision';  // the id of the decision on its current text
const OWN       = '_tactful_own';       // the status that WordPress itself would have given it
const UNDECIDED = '_tactful_undecided'; // set while Tactful has not seen its current text
const UNSENT    = '_tactful_unsent';    // a verdict that Tactful has not got yet: ok, toxic or undo
const WHY       = '_tactful_why';

const CATCH_UP = 'tactful_catch_up';

require __DIR__ . '/includes/sites.php';
require __DIR__ . '/includes/api.php';
require __DIR__ . '/includes/deciding.php';
require __DIR__ . '/includes/verdicts.php';
require __DIR__ . '/includes/reversals.php';
require __DIR__ . '/includes/akismet.php';
require __DIR__ . '/includes/warning.php';
require __DIR__ . '/includes/privacy.php';
require __DIR__ . '/includes/settings.php';

/** Does what was left while Tactful was down, and then applies its reversals. */
function catch_up(): void {
	try {
		send_erasures();
		send_verdicts();
		decide_the_undecided();
		apply_reversals();
	} catch ( Failure ) {
		return; // The next run tries again, and an admin sees the cause meanwhile.
	}
}

add_action( CATCH_UP, __NAMESPACE__ . '\catch_up' );
add_filter(
	'cron_schedules',
	fn( $schedules ) => $schedules + array(
		'tactful_minute' => array(
			'interval' => MINUTE_IN_SECONDS,
			'display'  => 'Every minute',
		),
	)
);
add_action( 'init', fn() => wp_next_scheduled( CATCH_UP ) || wp_schedule_event( time(), 'tactful_minute', CATCH_UP ) );
register_deactivation_hook( __FILE__, fn( $on_network ) => on_sites( (bool) $on_network, fn() => wp_clear_scheduled_hook( CATCH_UP ) ) );
